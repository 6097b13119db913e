-- What each user has paid, and how many of their orders had no payment within ten minutes.
CREATE STREAM orders WITH (TIMESTAMP = 'at');
CREATE STREAM payments WITH (TIMESTAMP = 'at');

CREATE STREAM settled AS
SELECT o.id AS id, o.user AS user, o.total AS total, p.order IS NOT NULL AS paid
FROM orders o LEFT JOIN payments p WITHIN 10 MINUTES GRACE PERIOD 5 MINUTES ON p.order = o.id;

CREATE TABLE spending AS
SELECT user, SUM(total) FILTER (WHERE paid) AS paid, COUNT(*) FILTER (WHERE NOT paid) AS unpaid_orders
FROM settled GROUP BY user;

SELECT * FROM spending ORDER BY user;
