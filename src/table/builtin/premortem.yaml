description: Assume that a plan has failed, and have each seat say why, unswayed by the others.
format: panel
agents: [skeptic, engineer, product-lead]
parameters:
  horizon: six months
topic: >-
  This plan was carried out, and {{horizon}} later it has clearly failed: {{topic}}

  Give the three likeliest causes. For each, name the earliest sign of it and the cheapest
  way to test for it now.
synthesize: true
budget: 2
