//! The Yahoo streaming benchmark's job: the views of each campaign's ads, in windows of 10 s.

use std::path::Path;
use std::{fs, io};

use serde::Deserialize;
use stormglass::Time;
use uuid::Uuid;

/// The file in the input's folder with lines of `ad<TAB>campaign`.
pub const ADS: &str = "ads.tsv";

/// Three of an event's seven fields.
#[derive(Deserialize)]
pub struct AdEvent {
    ad_id: Uuid,
    event_type: EventType,
    event_time: Time,
}

#[derive(Deserialize, PartialEq)]
#[serde(rename_all = "lowercase")]
enum EventType {
    View,
    Click,
    Purchase,
}

pub struct View {
    pub campaign: Uuid,
    pub time: Time,
}

/// The campaign of each ad.
pub struct Campaigns(foldhash::HashMap<Uuid, Uuid>);

impl Campaigns {
    pub fn load(folder: &Path) -> io::Result<Self> {
        let pair = |line: &str| {
            let (ad, campaign) = line.split_once('\t')?;
            ad.parse().ok().zip(campaign.parse().ok())
        };
        let pairs = fs::read_to_string(folder.join(ADS))?.lines().map(pair).collect::<Option<_>>();
        pairs.map(Self).ok_or_else(|| io::Error::other(format!("{ADS} is not pairs of UUIDs")))
    }

    /// The filter and the join.
    #[inline]
    pub fn view(&self, event: &AdEvent) -> Option<View> {
        if event.event_type != EventType::View {
            return None;
        }
        Some(View { campaign: *self.0.get(&event.ad_id)?, time: event.event_time })
    }
}

pub fn line(window_start_ms: u64, campaign: Uuid, views: u64) -> String {
    format!("{window_start_ms}\t{campaign}\t{views}")
}
