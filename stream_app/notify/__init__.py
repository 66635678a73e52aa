"""Tells people of problems and forecasts: from the output topics to a webhook, a chat or mail."""
