"""What cnncalc refuses to go past, so that no file can take long or use much memory."""

MAX_FILE_BYTES = 10_000_000
MAX_NESTING = 100
MAX_ITEMS = 200_000
MAX_YAML_VALUES = 2_500_000  # with aliases written out
MAX_EXPRESSION_LENGTH = 2_000
MAX_NUMBER_BITS = 256
MAX_AXES = 32
MAX_LIST_NESTING = 3
MAX_LIST_ENTRIES = 1_000_000
MAX_EVALUATION_STEPS = 4_000_000  # a value read, an expression's operator or operand, or two entries of a list
MAX_NAME_LENGTH = 2_000
MAX_FAULTS = 200
MAX_POINTS = 100_000  # sizes in a range, or combinations in a sweep

# What `draw` lays out itself.
MAX_DRAWN_BOXES = 10_000
MAX_ARROWS_AT_A_BOX = 100
MAX_CROWDED_ARROWS = 1_000  # those that start or end where more than ten run side by side
MAX_PAGE_LAYERS = 10_000
MAX_MERMAID_EDGES, MAX_MERMAID_LENGTH = 500, 50_000  # Mermaid's own defaults

# The defaults for a NumPy forward pass.
MAX_RUN_BYTES = 4 * 2**30
MAX_RUN_SECONDS = 600

# Following a program's text.
MAX_CODE_BYTES = 2_000_000  # of Python, in a file and those that it imports
MAX_NOTEBOOK_BYTES = 200_000_000  # with its outputs
MAX_CODE_STEPS = 1_500_000  # a statement, a call, or eight entries of a list or text that is made or gone through
MAX_CODE_SECONDS = 6  # of processor time, for the steps that are slow on large values
MAX_CALL_DEPTH = 100
MAX_CODE_NUMBER_BITS = 4_096
MAX_CODE_LAYERS = 20_000
