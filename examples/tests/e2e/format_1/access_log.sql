-- access_log --top 2 access.log
-- {"start":"2026-03-04T10:00:00Z","statuses":{"200":3,"302":1,"304":1,"404":1},"top":[["/tides",3],["/",1]]}
PRAGMA application_id = 1397181523;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE "$outbox" (key TEXT PRIMARY KEY, value, txid INTEGER NOT NULL, due INTEGER, previous, previous_due INTEGER) WITHOUT ROWID;
CREATE TABLE "hits" (key TEXT PRIMARY KEY, value, txid INTEGER NOT NULL, due INTEGER, previous, previous_due INTEGER) WITHOUT ROWID;
INSERT INTO "hits" VALUES('["/forecast",200]','{"panes":[{"at":1772618460000000,"first":"2026-03-04T10:01:02Z","last":"2026-03-04T10:01:16Z","value":2}],"closed":null,"seen":0}',1,1772618520000000,NULL,NULL);
INSERT INTO "hits" VALUES('["/forecast",500]','{"panes":[{"at":1772618460000000,"first":"2026-03-04T10:01:15Z","last":"2026-03-04T10:01:15Z","value":1}],"closed":null,"seen":0}',1,1772618520000000,NULL,NULL);
CREATE TABLE "hits$firings" (key TEXT PRIMARY KEY, value, txid INTEGER NOT NULL, due INTEGER, previous, previous_due INTEGER) WITHOUT ROWID;
CREATE TABLE "minutes" (key TEXT PRIMARY KEY, value, txid INTEGER NOT NULL, due INTEGER, previous, previous_due INTEGER) WITHOUT ROWID;
CREATE TABLE "minutes$firings" (key TEXT PRIMARY KEY, value, txid INTEGER NOT NULL, due INTEGER, previous, previous_due INTEGER) WITHOUT ROWID;
CREATE TABLE "stormglass:head" (writes INTEGER NOT NULL, head TEXT);
INSERT INTO "stormglass:head" VALUES(6,'{"format":1,"topology":"AccessLog","txid":6,"states":{"hits":{"kind":"Opaque","key":"(text, u16)","version":1,"window":"1m","closed":1772618466000000},"minutes":{"kind":"Opaque","key":"()","version":1,"window":"1m","closed":1772618466000000}},"spouts":{"lines":{"{folder}/access.log":{"born":1798593013621446,"cr_lines":false,"encoding":"Utf8","head":8169038129266380042,"inode":9995716,"lines":9,"name":"access.log","offset":1031,"path":"{folder}/access.log","tail":8169038129266380042,"unended":false}}},"marks":{"parse":{"17527419122468256608":1772618476000000}}}');
CREATE INDEX "hits:timers" ON "hits" (key) WHERE due IS NOT NULL;
CREATE INDEX "hits$firings:timers" ON "hits$firings" (key) WHERE due IS NOT NULL;
CREATE INDEX "minutes:timers" ON "minutes" (key) WHERE due IS NOT NULL;
CREATE INDEX "minutes$firings:timers" ON "minutes$firings" (key) WHERE due IS NOT NULL;
CREATE INDEX "$outbox:timers" ON "$outbox" (key) WHERE due IS NOT NULL;
COMMIT;
