"""`kind: line`: S-parameters as the response of lines between lumped elements.

`arrivals` measures each design's delays from its impulse response. `search` selects a `topology`
on one design and extends its fit to the others. `design_map` then fits the dependence of the
elements on the design, and `delay_map` that of the delays, whose phases `ambiguity` unwraps.
"""
