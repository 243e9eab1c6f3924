"""What the commands share in declaring their flags."""

from cyclopts import Parameter

# Annotate an option class with this to spread its fields into flags.
Flags = Parameter(name="*")
