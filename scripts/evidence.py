"""The command line of the scripts that print the manual's evidence."""

import argparse
import warnings

import odni_torch as odni


def print_tables(description, *tables):
    """Print as Markdown the tables that the command line names, or all. Each yields its header, then its rows."""
    by_name = {table.__name__: table for table in tables}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("tables", nargs="*", choices=[[], *by_name])
    warnings.simplefilter("ignore", odni.OdniWarning)
    for name in parser.parse_args().tables or by_name:
        print(f"\n{by_name[name].__doc__ or name}\n")
        for number, row in enumerate(by_name[name]()):
            print(f"| {' | '.join(map(str, row))} |", flush=True)
            if number == 0:
                print(f"|{'---|' * len(row)}")
