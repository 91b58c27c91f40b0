description: Review a change, and fail on any finding of medium severity or worse.
format: review
focus: >-
  Above all: input that is not checked, errors that are swallowed, data that can be lost,
  races, and callers that the change breaks.
fail_on: medium
budget: 3
