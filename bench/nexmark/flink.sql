-- Nexmark's queries for Flink. The tables are those of Sql.java. In a query that is marked `key N`,
-- the last row of each value of the first N columns counts. Marks also bring the settings that common.py
-- names. Each query has those that `tune` has found to help it.

-- q0
SELECT auction, bidder, price, date_time, extra FROM bid;

-- q1
SELECT auction, bidder, 0.908 * price, date_time, extra FROM bid;

-- q2
SELECT auction, price FROM bid WHERE MOD(auction, 123) = 0;

-- q3
SELECT p.name, p.city, p.state, a.id FROM person p JOIN auction a ON a.seller = p.id
WHERE a.category = 10 AND p.state IN ('OR', 'ID', 'CA');

-- q4 key 1
SET 'table.optimizer.agg-phase-strategy' = 'ONE_PHASE';
SELECT category, avg(CAST(bid_price AS DOUBLE)) FROM sale GROUP BY category;

-- q5 buffers
SET 'table.optimizer.agg-phase-strategy' = 'ONE_PHASE';
WITH counts AS (
  SELECT auction, count(*) AS bids, window_start, window_end
  FROM HOP(TABLE timed_bid, DESCRIPTOR(date_time), INTERVAL '2' SECOND, INTERVAL '10' SECOND)
  GROUP BY auction, window_start, window_end
)
SELECT c.auction, c.bids FROM counts c
JOIN (SELECT max(bids) AS most, window_start, window_end FROM counts GROUP BY window_start, window_end) m
ON c.window_start = m.window_start AND c.window_end = m.window_end AND c.bids = m.most;

-- q6 buffers
SELECT * FROM last_ten;

-- q7
SET 'table.optimizer.agg-phase-strategy' = 'ONE_PHASE';
SET 'taskmanager.memory.managed.size' = '1gb';
WITH windowed AS (SELECT * FROM TUMBLE(TABLE timed_bid, DESCRIPTOR(date_time), INTERVAL '10' SECOND))
SELECT b.auction, b.price, b.bidder, CAST(b.date_time AS TIMESTAMP(3)), b.extra FROM windowed b
JOIN (SELECT max(price) AS highest, window_start, window_end FROM windowed GROUP BY window_start, window_end) m
ON b.window_start = m.window_start AND b.window_end = m.window_end AND b.price = m.highest;

-- q8
SELECT p.id, p.name, p.window_start
FROM (SELECT * FROM TUMBLE(TABLE timed_person, DESCRIPTOR(date_time), INTERVAL '10' SECOND)) p
WHERE EXISTS (
  SELECT * FROM (SELECT * FROM TUMBLE(TABLE timed_auction, DESCRIPTOR(date_time), INTERVAL '10' SECOND)) a
  WHERE a.seller = p.id AND a.window_start = p.window_start AND a.window_end = p.window_end
);

-- q9
SELECT id, item_name, description, initial_bid, reserve, date_time, expires, seller, category, extra,
  bid_auction, bid_bidder, bid_price, bid_channel, bid_url, bid_date_time, bid_extra
FROM sale;

-- q10
SELECT auction, bidder, price, date_time, extra, DATE_FORMAT(date_time, 'yyyy-MM-dd'), DATE_FORMAT(date_time, 'HH:mm')
FROM bid;

-- q11
-- Flink merges two sessions that only touch.
SELECT bidder, CAST(min(date_time) AS TIMESTAMP(3)), CAST(max(date_time) AS TIMESTAMP(3)) + INTERVAL '10' SECOND, count(*)
FROM timed_bid GROUP BY bidder, SESSION(date_time, INTERVAL '9.999' SECOND);

-- q12
SELECT bidder, count(*) FROM TUMBLE(TABLE clocked_bid, DESCRIPTOR(clock), INTERVAL '10' SECOND)
GROUP BY bidder, window_start, window_end;

-- q13
SELECT * FROM (SELECT auction, bidder, price, date_time, side(MOD(auction, CAST(10000 AS BIGINT))) AS found FROM bid)
WHERE found IS NOT NULL;

-- q14
SELECT auction, bidder, 0.908 * price,
  CASE WHEN HOUR(date_time) BETWEEN 8 AND 18 THEN 'dayTime' WHEN HOUR(date_time) IN (7, 19) THEN 'otherTime'
    ELSE 'nightTime' END,
  date_time, extra, CHAR_LENGTH(extra) - CHAR_LENGTH(REPLACE(extra, 'c', ''))
FROM bid WHERE 0.908 * price > 1000000 AND 0.908 * price < 50000000;

-- q15 key 1
SET 'table.exec.mini-batch.size' = '1000000';
SELECT FLOOR(date_time TO DAY), count(*), count(DISTINCT bidder), count(DISTINCT auction),
  count(*) FILTER (WHERE price < 10000), count(DISTINCT bidder) FILTER (WHERE price < 10000),
  count(DISTINCT auction) FILTER (WHERE price < 10000),
  count(*) FILTER (WHERE price >= 10000 AND price < 1000000), count(DISTINCT bidder) FILTER (WHERE price >= 10000 AND price < 1000000),
  count(DISTINCT auction) FILTER (WHERE price >= 10000 AND price < 1000000),
  count(*) FILTER (WHERE price >= 1000000), count(DISTINCT bidder) FILTER (WHERE price >= 1000000),
  count(DISTINCT auction) FILTER (WHERE price >= 1000000)
FROM bid GROUP BY FLOOR(date_time TO DAY);

-- q16 key 2
SET 'table.exec.mini-batch.size' = '1000000';
SELECT channel, FLOOR(date_time TO DAY), DATE_FORMAT(max(date_time), 'HH:mm'),
  count(*), count(DISTINCT bidder), count(DISTINCT auction),
  count(*) FILTER (WHERE price < 10000), count(DISTINCT bidder) FILTER (WHERE price < 10000),
  count(DISTINCT auction) FILTER (WHERE price < 10000),
  count(*) FILTER (WHERE price >= 10000 AND price < 1000000), count(DISTINCT bidder) FILTER (WHERE price >= 10000 AND price < 1000000),
  count(DISTINCT auction) FILTER (WHERE price >= 10000 AND price < 1000000),
  count(*) FILTER (WHERE price >= 1000000), count(DISTINCT bidder) FILTER (WHERE price >= 1000000),
  count(DISTINCT auction) FILTER (WHERE price >= 1000000)
FROM bid GROUP BY channel, FLOOR(date_time TO DAY);

-- q17 key 2
SELECT auction, FLOOR(date_time TO DAY), count(*), count(*) FILTER (WHERE price < 10000),
  count(*) FILTER (WHERE price >= 10000 AND price < 1000000), count(*) FILTER (WHERE price >= 1000000),
  min(price), max(price), avg(CAST(price AS DOUBLE)), sum(price)
FROM bid GROUP BY auction, FLOOR(date_time TO DAY);

-- q18 key 2
SET 'table.exec.mini-batch.size' = '1000000';
SELECT bidder, auction, auction, bidder, price, channel, url, date_time, extra FROM (
  SELECT *, row_number() OVER (
    PARTITION BY bidder, auction ORDER BY date_time DESC, price DESC, channel DESC, url DESC
  ) AS nth FROM bid
) WHERE nth = 1;

-- q19 key 2
SELECT auction, nth, auction, bidder, price, channel, url, date_time, extra FROM (
  SELECT *, row_number() OVER (PARTITION BY auction ORDER BY price DESC, bidder, channel, url) AS nth FROM bid
) WHERE nth <= 10;

-- q20
SELECT auction, bidder, price, channel, url, b.date_time, b.extra,
  id, item_name, description, initial_bid, reserve, a.date_time, expires, seller, category, a.extra
FROM bid b JOIN auction a ON a.id = b.auction WHERE a.category = 10;

-- q21
SELECT * FROM (
  SELECT auction, bidder, price, channel,
    CASE lower(channel) WHEN 'apple' THEN '0' WHEN 'google' THEN '1' WHEN 'facebook' THEN '2'
      WHEN 'baidu' THEN '3' ELSE REGEXP_EXTRACT(url, '(&|^)channel_id=([^&]*)', 2) END AS channel_id
  FROM bid
) WHERE channel_id IS NOT NULL;

-- q22
SELECT auction, bidder, price, channel, SPLIT_INDEX(url, '/', 3), SPLIT_INDEX(url, '/', 4), SPLIT_INDEX(url, '/', 5)
FROM bid;
