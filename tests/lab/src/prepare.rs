//! Fills the lab's cache ahead of the scenarios, so that a failed download is reported once and by itself.

fn main() -> anyhow::Result<()> {
    println!("guest kernel {}", fabricwatch_lab::Cache::prepare()?.release());
    Ok(())
}
