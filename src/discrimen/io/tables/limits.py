"""Sizes past which a table is refused. docs/files.md states them."""

MAX_COLUMNS = 200_000
MAX_ROW_CHARACTERS = 16_000_000
MAX_WORKBOOK_BYTES = 1_000_000_000  # unzipped
MAX_SHEET_CELLS = 50_000_000
MAX_LOSS_CELLS = 4_000_000
