-- A store that word_count wrote in format 1. Every later version must resume it, so never write it
-- again: add a file for the next format. {folder} stands for the folder of its inputs.
PRAGMA application_id = 1397181523;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE "counts" (key TEXT PRIMARY KEY, value, txid INTEGER NOT NULL, due INTEGER, previous, previous_due INTEGER) WITHOUT ROWID;
INSERT INTO "counts" VALUES('café',1,1,NULL,NULL,NULL);
INSERT INTO "counts" VALUES('calm',2,1,NULL,NULL,NULL);
INSERT INTO "counts" VALUES('gale',2,1,NULL,NULL,NULL);
INSERT INTO "counts" VALUES('rain',1,1,NULL,NULL,NULL);
CREATE TABLE "stormglass:head" (writes INTEGER NOT NULL, head TEXT);
INSERT INTO "stormglass:head" VALUES(1,'{"format":1,"topology":"WordCount","txid":1,"states":{"counts":{"kind":"Transactional","key":"text","version":1}},"spouts":{"lines":{"{folder}/gone.txt":{"born":1798271496494700,"cr_lines":false,"encoding":"Utf8","head":17516498435322855076,"inode":10126528,"lines":1,"name":"gone.txt","offset":15,"path":"{folder}/gone.txt","tail":17516498435322855076,"unended":false},"{folder}/log.txt":{"born":1798271496489510,"cr_lines":false,"encoding":"Utf8","head":7887793423838266785,"inode":10126508,"lines":1,"name":"log.txt","offset":16,"path":"{folder}/log.txt","tail":7887793423838266785,"unended":false}}}}');
CREATE INDEX "counts:timers" ON "counts" (key) WHERE due IS NOT NULL;
COMMIT;
