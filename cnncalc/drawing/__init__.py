"""Pictures of a network: layers → the boxes of a diagram → SVG, an HTML page, DOT, Mermaid or JSON."""
