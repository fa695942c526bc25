CREATE INDEX parcels_customer ON parcels (customer_id);
CREATE INDEX parcels_recipient ON parcels (recipient_id);
CREATE INDEX parcels_sent ON parcels (sent_at, id);
CREATE INDEX parcels_delivered ON parcels (delivered_at, id);
CREATE INDEX ledger_booked ON ledger (booked, id);
CREATE INDEX ledger_score ON ledger (score, id);
CREATE INDEX ledger_tag ON ledger (tag, id);
CREATE INDEX timeline_opened ON timeline (opened, id);
CREATE INDEX timeline_closed ON timeline (closed, id);
