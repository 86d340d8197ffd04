"""What every model builds on: the contract, forecasts, bounds and compilation."""
