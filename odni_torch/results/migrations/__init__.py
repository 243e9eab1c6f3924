"""What earlier releases stored, brought up to today's schemas. A module for each kind, on plain dicts.

``from_version_2(fields)`` takes the fields of an archive of format version 2, and gives today's.
``from_version_1(folder, header)`` reads the tables of a folder of version 1 into the fields of version 2, and
passes them on to it. So a change of schema touches ``from_version_2`` alone. Options are a dict of keywords,
in which a missing one takes its default. A path stands for the result in that subfolder, of whichever version.
"""
