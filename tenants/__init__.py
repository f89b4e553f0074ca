"""What everything rests on: tenants, their people, the audit log and the event outbox."""
