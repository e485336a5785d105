-- orders orders.csv payments.jsonl
-- order,status,customer,method
PRAGMA application_id = 1397181523;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE "$outbox" (key TEXT PRIMARY KEY, value, txid INTEGER NOT NULL, due INTEGER, previous, previous_due INTEGER) WITHOUT ROWID;
CREATE TABLE "open" (key TEXT PRIMARY KEY, value, txid INTEGER NOT NULL, due INTEGER, previous, previous_due INTEGER) WITHOUT ROWID;
INSERT INTO "open" VALUES('1001','[[{"time":"2026-03-04T10:00:00Z","order":1001,"customer":"Ada"}],[{"time":"2026-03-04T10:02:10Z","order":1001,"method":"card"}]]',1,1772619300000000,NULL,NULL);
INSERT INTO "open" VALUES('1002','[[{"time":"2026-03-04T10:03:00Z","order":1002,"customer":"Grace"}],[]]',1,1772619480000000,NULL,NULL);
INSERT INTO "open" VALUES('1003','[[{"time":"2026-03-04T10:07:00Z","order":1003,"customer":"Abel, Niels"}],[{"time":"2026-03-04T10:06:50Z","order":1003,"method":"transfer"}]]',1,1772619710000000,NULL,NULL);
INSERT INTO "open" VALUES('1004','[[{"time":"2026-03-04T10:09:30Z","order":1004,"customer":"Zoë"}],[]]',1,1772619870000000,NULL,NULL);
CREATE TABLE "stormglass:head" (writes INTEGER NOT NULL, head TEXT);
INSERT INTO "stormglass:head" VALUES(2,'{"format":1,"topology":"Orders","txid":2,"states":{"open":{"kind":"Opaque","key":"u64","version":1}},"spouts":{"orders":{"{folder}/orders.csv":{"born":1798593011605092,"cr_lines":false,"encoding":"Utf8","head":15884253579341486820,"header":{"delimiter":44,"line":1,"names":["time","order","customer"]},"inode":9996477,"lines":5,"name":"orders.csv","offset":153,"path":"{folder}/orders.csv","tail":15884253579341486820,"unended":false}},"payments":{"{folder}/payments.jsonl":{"born":1798593011605365,"cr_lines":false,"encoding":"Utf8","head":11003644674124649792,"inode":9996488,"lines":2,"name":"payments.jsonl","offset":136,"path":"{folder}/payments.jsonl","tail":11003644674124649792,"unended":false}}},"marks":{"orders":{"1467957393639705577":1772618970000000},"payments":{"8500150809564944703":1772618810000000}}}');
CREATE INDEX "open:timers" ON "open" (key) WHERE due IS NOT NULL;
CREATE INDEX "$outbox:timers" ON "$outbox" (key) WHERE due IS NOT NULL;
COMMIT;
