//! One shared copy of each text that many rows repeat.

use foldhash::HashSet;

use crate::schema::Text;

#[derive(Default)]
pub struct Texts(HashSet<Text>);

impl Texts {
    pub fn get(&mut self, text: &str) -> Text {
        if let Some(known) = self.0.get(text) {
            return known.clone();
        }
        let new = Text::from(text);
        self.0.insert(new.clone());
        new
    }
}

/// The text on one line, with single spaces. Terraform wraps its messages to the terminal's width.
pub fn squeezed(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
