CREATE SCHEMA "stormglass_WordCount";
CREATE TABLE "stormglass_WordCount".counts (
    key text NOT NULL COLLATE pg_catalog."C",
    value json,
    txid bigint NOT NULL,
    due bigint,
    previous json,
    previous_due bigint,
    long_key text
)
WITH (fillfactor='50');
CREATE TABLE "stormglass_WordCount"."stormglass:head" (
    layout bigint NOT NULL,
    owner bigint NOT NULL,
    sequence bigint NOT NULL,
    head text
);
ALTER TABLE ONLY "stormglass_WordCount"."stormglass:head" REPLICA IDENTITY FULL;
INSERT INTO "stormglass_WordCount".counts VALUES (repeat('a', 2000) || '~e09f7fb1f1b5d761596f68d2ded7c67d3d2b7dc6bf35b525eadb978b89192497', '1', 1, NULL, NULL, NULL, '{long}4');
INSERT INTO "stormglass_WordCount".counts VALUES (repeat('a', 2000) || '~e97e4a55c53cc6e9f94d9627d86016cae2a4f51bfb8f35a80b4e1a15288ea864', '1', 1, NULL, NULL, NULL, '{long}1');
INSERT INTO "stormglass_WordCount".counts VALUES ('café', '1', 1, NULL, NULL, NULL, NULL);
INSERT INTO "stormglass_WordCount".counts VALUES ('calm', '2', 1, NULL, NULL, NULL, NULL);
INSERT INTO "stormglass_WordCount".counts VALUES ('gale', '2', 1, NULL, NULL, NULL, NULL);
INSERT INTO "stormglass_WordCount".counts VALUES ('rain', '1', 1, NULL, NULL, NULL, NULL);
INSERT INTO "stormglass_WordCount"."stormglass:head" VALUES (1, 7986100267304817749, 2, '{"format":1,"topology":"WordCount","txid":1,"states":{"counts":{"kind":"Transactional","key":"text","version":1}},"spouts":{"lines":{"{folder}/gone.txt":{"born":1798281458021080,"cr_lines":false,"encoding":"Utf8","head":5733273308946688091,"inode":10563633,"lines":1,"name":"gone.txt","offset":4219,"path":"{folder}/gone.txt","tail":11451669601154934556,"unended":false},"{folder}/log.txt":{"born":1798281458889080,"cr_lines":false,"encoding":"Utf8","head":7887793423838266785,"inode":10565515,"lines":1,"name":"log.txt","offset":16,"path":"{folder}/log.txt","tail":7887793423838266785,"unended":false}}}}');
ALTER TABLE ONLY "stormglass_WordCount".counts
    ADD CONSTRAINT "counts:keys" PRIMARY KEY (key);
CREATE INDEX "counts:timers" ON "stormglass_WordCount".counts USING btree (key) WHERE (due IS NOT NULL);
