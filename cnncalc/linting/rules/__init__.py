"""Every rule: its severity, its manual, and how it is found and fixed."""
