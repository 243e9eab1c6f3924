"""The HTML page and the figures: tables in, pictures out.

A module of `results` turns one kind of result into charts and a page. A chart is plain data, which `printing`
draws with matplotlib and assets/marks.js with plotly.js.
"""
