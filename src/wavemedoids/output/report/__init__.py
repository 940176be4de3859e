"""The report of a clustering, rendered from `ReportData`.

`charts` describes the charts independently of a backend. `html` renders them as SVG, so the command
never imports matplotlib, and `figure` renders them with matplotlib.

To add a section to report.html, add one file to sections/. The files are included in the order of
their names. Each receives `data` and `summary`, and can call any function of `charts`.
"""
