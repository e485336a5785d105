-- window_stats --window 60s --lag 5s readings.csv
-- start,key,count,sum
-- 2026-03-04T10:00:00Z,north,2,1262
-- 2026-03-04T10:00:00Z,"quay, east",1,-3.5
-- 2026-03-04T10:00:00Z,south,2,0.3
PRAGMA application_id = 1397181523;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE "$outbox" (key TEXT PRIMARY KEY, value, txid INTEGER NOT NULL, due INTEGER, previous, previous_due INTEGER) WITHOUT ROWID;
CREATE TABLE "stormglass:head" (writes INTEGER NOT NULL, head TEXT);
INSERT INTO "stormglass:head" VALUES(3,'{"format":1,"topology":"WindowStats","txid":3,"states":{"windows":{"kind":"Opaque","key":"text","version":1,"window":"1m","closed":1772618485000000}},"spouts":{"rows":{"{folder}/readings.csv":{"born":1798593009595373,"cr_lines":false,"encoding":"Utf8","head":5348648898846050949,"header":{"delimiter":44,"line":1,"names":["time","key","value"]},"inode":9996379,"lines":8,"name":"readings.csv","offset":242,"path":"{folder}/readings.csv","tail":5348648898846050949,"unended":false}}},"marks":{"rows":{"9487434538957081746":1772618490000000}}}');
CREATE TABLE "windows" (key TEXT PRIMARY KEY, value, txid INTEGER NOT NULL, due INTEGER, previous, previous_due INTEGER) WITHOUT ROWID;
INSERT INTO "windows" VALUES('Tromsø','{"panes":[{"at":1772618460000000,"first":"2026-03-04T10:01:30Z","last":"2026-03-04T10:01:30Z","value":[1,[21.25,0.0]]}],"closed":null,"seen":0}',1,1772618520000000,NULL,NULL);
INSERT INTO "windows" VALUES('north','{"panes":[{"at":1772618460000000,"first":"2026-03-04T10:01:02Z","last":"2026-03-04T10:01:02Z","value":[1,[7.0,0.0]]}],"closed":1772618460000000,"seen":0}',2,1772618520000000,'{"panes":[{"at":1772618400000000,"first":"2026-03-04T10:00:05Z","last":"2026-03-04T10:00:41Z","value":[2,[1262.0,0.0]]},{"at":1772618460000000,"first":"2026-03-04T10:01:02Z","last":"2026-03-04T10:01:02Z","value":[1,[7.0,0.0]]}],"closed":null,"seen":0}',1772618460000000);
CREATE INDEX "windows:timers" ON "windows" (key) WHERE due IS NOT NULL;
CREATE INDEX "$outbox:timers" ON "$outbox" (key) WHERE due IS NOT NULL;
COMMIT;
