//! The program that registers a scalar function.

use std::process::Command;

#[test]
fn a_query_calls_a_registered_function() {
    let output = Command::new(env!("CARGO_BIN_EXE_custom_function")).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let expected = "\"Gjøa\" is 0 km from Oslo\n\"Fram\" is 305 km from Oslo\n\"Maud\" is null km from Oslo\n";
    assert_eq!(String::from_utf8_lossy(&output.stdout), expected);
    assert!(String::from_utf8_lossy(&output.stderr).contains("a latitude is from -90 to 90"), "{output:?}");
}
