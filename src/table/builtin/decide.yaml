description: Debate a decision from three sides, until nobody changes their mind.
format: debate
agents: [product-lead, engineer, cfo]
topic: >-
  {{topic}}

  Choose one option. Say what it costs, and what fact would make you choose another.
rounds: 3
budget: 2
