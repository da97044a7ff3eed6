"""A night's work: several attempts at one goal, or a batch of goals, as a second graph that invokes the first."""
