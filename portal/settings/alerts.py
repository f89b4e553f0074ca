"""Alerts: mail, the event bus and the sensors."""
