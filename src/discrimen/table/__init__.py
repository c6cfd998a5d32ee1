"""Tables in and out. Every file and data frame takes one road:

    file or frame ─► blocks of Arrow columns ─► `inference` ─► `Schema` ─► numbers and levels

Start at `schema`, which says what a model remembers of its columns. `origin` reads a column of any block as
its field says, by way of `numbers`, `dates` and `levels`. `frames` and `formats` make the blocks, `files`
gathers those of files into batches, and `training` turns batches into the rows of a fit.
"""
