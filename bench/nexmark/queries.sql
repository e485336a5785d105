-- Nexmark's queries for SQLite. Times are in milliseconds. A query that is marked `updates` emits
-- `[key, value]` again as the value changes, and the last of each key counts.

CREATE INDEX bid_auction ON bid (auction, date_time);

CREATE VIEW ranked AS
SELECT *, (price >= 10000) + (price >= 1000000) AS rank, date_time - date_time % 86400000 AS day FROM bid;

-- Of equal bids the earliest wins, and of those of one time the first in the file.
CREATE TABLE sale AS
SELECT id, bid FROM (
  SELECT a.id, b.rowid AS bid,
    row_number() OVER (PARTITION BY a.id ORDER BY b.price DESC, b.date_time, b.rowid) AS place
  FROM auction a JOIN bid b ON b.auction = a.id AND b.date_time BETWEEN a.date_time AND a.expires
) WHERE place = 1;

-- q0
SELECT auction, bidder, price, date_time, extra FROM bid;

-- q1
SELECT auction, bidder, price * 908 / 1000.0, date_time, extra FROM bid;

-- q2
SELECT auction, price FROM bid WHERE auction % 123 = 0;

-- q3
SELECT p.name, p.city, p.state, a.id FROM person p JOIN auction a ON a.seller = p.id
WHERE a.category = 10 AND p.state IN ('OR', 'ID', 'CA');

-- q4 updates
SELECT category, avg(final) FROM (
  SELECT a.category, max(b.price) AS final
  FROM auction a JOIN bid b ON b.auction = a.id AND b.date_time BETWEEN a.date_time AND a.expires
  GROUP BY a.id
) GROUP BY category;

-- q5
WITH slide (nth) AS (VALUES (0), (1), (2), (3), (4)),
counts AS (SELECT date_time / 2000 - nth AS start, auction, count(*) AS bids FROM bid, slide GROUP BY 1, 2)
SELECT auction, bids FROM (SELECT *, max(bids) OVER (PARTITION BY start) AS most FROM counts)
WHERE bids = most;

-- q6
SELECT a.seller, avg(b.price) OVER (PARTITION BY a.seller ORDER BY a.expires, a.id ROWS 9 PRECEDING)
FROM sale JOIN auction a USING (id) JOIN bid b ON b.rowid = sale.bid;

-- q7
SELECT auction, price, bidder, date_time, extra
FROM (SELECT *, max(price) OVER (PARTITION BY date_time / 10000) AS highest FROM bid)
WHERE price = highest;

-- q8
SELECT DISTINCT p.id, p.name, p.date_time / 10000 * 10000
FROM person p JOIN auction a ON a.seller = p.id AND a.date_time / 10000 = p.date_time / 10000;

-- q9
SELECT a.*, b.* FROM sale JOIN auction a USING (id) JOIN bid b ON b.rowid = sale.bid;

-- q10
SELECT auction, bidder, price, date_time, extra,
  date(date_time / 1000, 'unixepoch'), strftime('%H:%M', date_time / 1000, 'unixepoch')
FROM bid;

-- q11
WITH marked AS (
  SELECT bidder, date_time, coalesce(date_time - lag(date_time) OVER own >= 10000, 1) AS opens
  FROM bid WINDOW own AS (PARTITION BY bidder ORDER BY date_time)
), numbered AS (SELECT *, sum(opens) OVER (PARTITION BY bidder ORDER BY date_time) AS session FROM marked)
SELECT bidder, min(date_time), max(date_time) + 10000, count(*) FROM numbered GROUP BY bidder, session;

-- q12 totals
SELECT bidder, count(*) FROM bid GROUP BY bidder;

-- q13
SELECT auction, bidder, price, date_time, value FROM bid JOIN side ON key = auction % 10000;

-- q14
SELECT auction, bidder, euros,
  CASE WHEN hour BETWEEN 8 AND 18 THEN 'dayTime' WHEN hour IN (7, 19) THEN 'otherTime' ELSE 'nightTime' END,
  date_time, extra, length(extra) - length(replace(extra, 'c', ''))
FROM (
  SELECT *, price * 908 / 1000.0 AS euros, CAST(strftime('%H', date_time / 1000, 'unixepoch') AS INT) AS hour
  FROM bid
) WHERE euros > 1000000 AND euros < 50000000;

-- q15 updates
SELECT day, count(*), count(DISTINCT bidder), count(DISTINCT auction),
  count(*) FILTER (WHERE rank = 0), count(DISTINCT bidder) FILTER (WHERE rank = 0),
  count(DISTINCT auction) FILTER (WHERE rank = 0),
  count(*) FILTER (WHERE rank = 1), count(DISTINCT bidder) FILTER (WHERE rank = 1),
  count(DISTINCT auction) FILTER (WHERE rank = 1),
  count(*) FILTER (WHERE rank = 2), count(DISTINCT bidder) FILTER (WHERE rank = 2),
  count(DISTINCT auction) FILTER (WHERE rank = 2)
FROM ranked GROUP BY day;

-- q16 updates
SELECT channel, day, max(strftime('%H:%M', date_time / 1000, 'unixepoch')),
  count(*), count(DISTINCT bidder), count(DISTINCT auction),
  count(*) FILTER (WHERE rank = 0), count(DISTINCT bidder) FILTER (WHERE rank = 0),
  count(DISTINCT auction) FILTER (WHERE rank = 0),
  count(*) FILTER (WHERE rank = 1), count(DISTINCT bidder) FILTER (WHERE rank = 1),
  count(DISTINCT auction) FILTER (WHERE rank = 1),
  count(*) FILTER (WHERE rank = 2), count(DISTINCT bidder) FILTER (WHERE rank = 2),
  count(DISTINCT auction) FILTER (WHERE rank = 2)
FROM ranked GROUP BY channel, day;

-- q17 updates
SELECT auction, day, count(*), sum(rank = 0), sum(rank = 1), sum(rank = 2),
  min(price), max(price), avg(price), sum(price)
FROM ranked GROUP BY auction, day;

-- q18 updates
SELECT bidder, auction, auction, bidder, price, channel, url, date_time, extra FROM (
  SELECT *, row_number() OVER (
    PARTITION BY bidder, auction ORDER BY date_time DESC, price DESC, channel DESC, url DESC
  ) AS place FROM bid
) WHERE place = 1;

-- q19 updates lists
SELECT auction, place, auction, bidder, price, channel, url, date_time, extra FROM (
  SELECT *, row_number() OVER (PARTITION BY auction ORDER BY price DESC, bidder, channel, url) AS place
  FROM bid
) WHERE place <= 10;

-- q20
SELECT b.*, a.* FROM bid b JOIN auction a ON a.id = b.auction WHERE a.category = 10;

-- q21
SELECT * FROM (
  SELECT auction, bidder, price, channel,
    CASE lower(channel) WHEN 'apple' THEN '0' WHEN 'google' THEN '1' WHEN 'facebook' THEN '2'
      WHEN 'baidu' THEN '3' ELSE regexp_group(url, '(?:&|^)channel_id=([^&]*)') END AS channel_id
  FROM bid
) WHERE channel_id IS NOT NULL;

-- q22
SELECT auction, bidder, price, channel, regexp_group(url, '(?:[^/]*/){3}([^/]*)'),
  regexp_group(url, '(?:[^/]*/){4}([^/]*)'), regexp_group(url, '(?:[^/]*/){5}([^/]*)')
FROM bid;
