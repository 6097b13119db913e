//! Registers a scalar function, and calls it from a query.

use querier::{Engine, ScalarFunction, Settings};
use serde_json::{Value, json};

const EARTH_RADIUS_KM: f64 = 6371.0;

/// An error makes the result null, and becomes a notice of the query.
fn distance((from_lat, from_lon, to_lat, to_lon): (f64, f64, f64, f64)) -> Result<f64, String> {
    if from_lat.abs() > 90.0 || to_lat.abs() > 90.0 {
        return Err("a latitude is from -90 to 90".to_owned());
    }
    let haversine = |degrees: f64| (degrees.to_radians() / 2.0).sin().powi(2);
    let narrowing = from_lat.to_radians().cos() * to_lat.to_radians().cos();
    let chord = (haversine(to_lat - from_lat) + narrowing * haversine(to_lon - from_lon)).sqrt();
    Ok(2.0 * EARTH_RADIUS_KM * chord.min(1.0).asin())
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let help = "The kilometres between two places.";
    let function = ScalarFunction::new("DISTANCE_KM", "from_lat, from_lon, to_lat, to_lon", help, distance);
    let mut engine = Engine::new(Settings::default().function(function)?);

    let query = engine.add("SELECT ship, DISTANCE_KM(lat, lon, 59.91, 10.75)::INTEGER AS km ORDER BY km")?;
    engine.push(&json!({"ship": "Fram", "lat": 60.39, "lon": 5.32}))?;
    engine.push(&json!({"ship": "Gjøa", "lat": 59.91, "lon": 10.75}))?;
    engine.push(&json!({"ship": "Maud", "lat": 123, "lon": 0}))?;
    engine.end();

    while let Some(clip) = engine.poll(query) {
        for row in clip.rows::<Value>() {
            let row = row?;
            println!("{} is {} km from Oslo", row["ship"], row["km"]);
        }
        clip.meta.notices.iter().for_each(|notice| eprintln!("{notice}"));
    }
    Ok(())
}
