"""What each column holds and how its cells become a model's input, for files and frames alike.

A fit counts the forms that a column's cells take (`tally`) and decides its `Kind` from them (`deciding`).
The model keeps the kind, by which `numbers`, `dates` and `levels` read the column from any source. Only
`numbers` and `arrow` import Arrow, which rows of plain numbers and words never need.
"""
