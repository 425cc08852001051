"""The interactive page of `rfann explore`.

Python describes the model, its figures, domain and goals as data; the scripts in `static/` evaluate
and draw them. `uplot/` is an unchanged copy of the chart library, which `npm run vendor` renews.
"""
