//! A SerDe of one's own: a reading travels as ten bytes, in place of JSON.

use pubsub_connect::{Bytes, Error, PubSubMessage, Result, SerDe, SubscribeOptions, connect};

struct Reading {
    sensor: u16,
    celsius: f64,
}

struct Packed;

impl SerDe<Reading> for Packed {
    fn encode(&self, reading: &Reading) -> Result<Bytes> {
        Ok([&reading.sensor.to_be_bytes()[..], &reading.celsius.to_be_bytes()].concat().into())
    }

    fn decode(&self, payload: &Bytes) -> Result<Reading> {
        let Ok([high, low, celsius @ ..]) = <[u8; 10]>::try_from(&payload[..]) else {
            return Err(Error::serde(format!("a reading is 10 bytes, and this is {}", payload.len())));
        };
        Ok(Reading { sensor: u16::from_be_bytes([high, low]), celsius: f64::from_be_bytes(celsius) })
    }
}

#[tokio::main]
async fn main() -> Result<()> {
    let readings = connect("memory://").await?.topic_with("readings", Packed);
    let mut monitor = readings.subscribe(SubscribeOptions::group("monitor")).await?;

    readings.send(PubSubMessage::from_content("junk")).await?;
    readings.publish(&Reading { sensor: 4, celsius: 21.5 }).await?;

    for _ in 0..2 {
        let received = monitor.receive().await?.expect("the bus is open");
        // A payload that does not decode is that message's error, and the subscription goes on.
        match received.value() {
            Ok(Reading { sensor, celsius }) => println!("sensor {sensor}: {celsius} °C"),
            Err(error) => println!("skipped: {error}"),
        }
        received.commit().await?;
    }
    Ok(())
}
