//! Questions for the operator, one at a time.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;
use std::time::Instant;

use tokio::sync::Mutex;

use crate::secret::Secret;
use crate::sync::lock;

pub struct Question {
    /// May hold a server's words, so it must be made printable.
    pub text: String,
    /// The answer must not be echoed.
    pub secret: bool,
}

type Ask = dyn Fn(&Question) -> Option<String> + Send + Sync;

/// A blocking function that shows a question and returns the typed line, or `None` where nobody can answer.
#[derive(Clone)]
pub struct Prompter(Arc<Ask>);

impl Prompter {
    pub fn new(ask: impl Fn(&Question) -> Option<String> + Send + Sync + 'static) -> Self {
        Self(Arc::new(ask))
    }
}

impl fmt::Debug for Prompter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Prompter")
    }
}

pub struct Operator {
    prompter: Option<Prompter>,
    /// By question. Holding the lock is the turn to speak.
    answers: Mutex<HashMap<String, Option<Secret>>>,
    answered_at: std::sync::Mutex<Option<Instant>>,
}

impl Operator {
    pub fn new(prompter: Option<Prompter>) -> Self {
        Self { prompter, answers: Mutex::default(), answered_at: Default::default() }
    }

    /// When a question was last open, which is now if one still is.
    pub fn last_prompt(&self) -> Option<Instant> {
        if self.answers.try_lock().is_err() { Some(Instant::now()) } else { *lock(&self.answered_at) }
    }

    pub async fn ask(&self, text: String, secret: bool) -> Option<String> {
        let _turn = self.answers.lock().await;
        self.put(Question { text, secret }).await
    }

    /// A secret that is asked for once, however many hosts need it.
    pub async fn secret(&self, text: String) -> Option<Secret> {
        let mut answers = self.answers.lock().await;
        if let Some(answer) = answers.get(&text) {
            return answer.clone();
        }
        let answer = self.put(Question { text: text.clone(), secret: true }).await;
        let answer = answer.filter(|answer| !answer.is_empty()).map(Secret::new);
        answers.insert(text, answer.clone());
        answer
    }

    async fn put(&self, question: Question) -> Option<String> {
        let Prompter(ask) = self.prompter.clone()?;
        let answer = tokio::task::spawn_blocking(move || ask(&question)).await;
        *lock(&self.answered_at) = Some(Instant::now());
        answer.ok()?
    }
}
