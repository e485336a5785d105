//! A topic's id, which is another once the topic is created again. rdkafka does not wrap the request.

use std::{ffi::CString, ptr};

use rdkafka::{
    bindings::*,
    consumer::Consumer as _,
    error::{KafkaError, RDKafkaErrorCode},
};
use stormglass_core::Result;
use uuid::Uuid;

use crate::client::{Consumer, Topic, leader};

/// Gives `None` if the cluster has no ids, as before Kafka 2.8.
pub(super) fn topic_id(topic: &Topic, consumer: &Consumer) -> Result<Option<Uuid>> {
    let (name, timeout) = (CString::new(&*topic.name)?, topic.kafka.timeout);
    let millis = timeout.as_millis().try_into().unwrap_or(i32::MAX);
    let answer = consumer.fetch_metadata(Some(&topic.name), timeout).and_then(|metadata| {
        describe(consumer, &name, leader(&metadata), millis).map_err(KafkaError::AdminOp)
    });
    let id = answer.map_err(|error| topic.failed("identify", &error, consumer.context()))?;
    Ok(Some(id).filter(|id| !id.is_nil()))
}

#[expect(unsafe_code)]
fn describe(
    consumer: &Consumer,
    name: &CString,
    broker: Option<i32>,
    millis: i32,
) -> Result<Uuid, RDKafkaErrorCode> {
    let (client, mut names, mut why) = (consumer.client().native_ptr(), [name.as_ptr()], [0; 128]);
    // SAFETY: `client` and `name` outlive the block. The request copies its arguments, and always ends
    // with one event, by its timeout at the latest. All that is read from that is read before it is freed.
    unsafe {
        let queue = rd_kafka_queue_new(client);
        let topics = rd_kafka_TopicCollection_of_topic_names(names.as_mut_ptr(), 1);
        let options = rd_kafka_AdminOptions_new(
            client,
            rd_kafka_admin_op_t::RD_KAFKA_ADMIN_OP_DESCRIBETOPICS,
        );
        rd_kafka_AdminOptions_set_request_timeout(options, millis, why.as_mut_ptr(), why.len());
        if let Some(broker) = broker {
            rd_kafka_AdminOptions_set_broker(options, broker, why.as_mut_ptr(), why.len());
        }
        rd_kafka_DescribeTopics(client, topics, options, queue);
        let event = rd_kafka_queue_poll(queue, -1);
        let (mut code, mut count, mut id) = (rd_kafka_event_error(event), 0, ptr::null());
        if RDKafkaErrorCode::from(code) == RDKafkaErrorCode::NoError {
            let found = rd_kafka_DescribeTopics_result_topics(
                rd_kafka_event_DescribeTopics_result(event),
                &mut count,
            );
            if count > 0 {
                code = rd_kafka_error_code(rd_kafka_TopicDescription_error(*found));
                id = rd_kafka_TopicDescription_topic_id(*found);
            }
        }
        let id = id.as_ref().map_or(Uuid::nil(), |id| {
            let halves =
                [rd_kafka_Uuid_most_significant_bits(id), rd_kafka_Uuid_least_significant_bits(id)];
            Uuid::from_u64_pair(halves[0].cast_unsigned(), halves[1].cast_unsigned())
        });
        rd_kafka_event_destroy(event);
        rd_kafka_AdminOptions_destroy(options);
        rd_kafka_TopicCollection_destroy(topics);
        rd_kafka_queue_destroy(queue);
        match code.into() {
            RDKafkaErrorCode::NoError => Ok(id),
            code => Err(code),
        }
    }
}
