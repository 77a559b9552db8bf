//! One program that runs on the host: what it is sent, what it prints, and how it ends.

use std::collections::VecDeque;

use russh::client::Msg;
use russh::{Channel, ChannelMsg, ChannelReadHalf, ChannelWriteHalf};

#[derive(Debug, PartialEq, Eq)]
pub enum Ending {
    Status(u32),
    Signal(String),
    /// The server would not start it.
    Refused,
    /// The connection went first, so nothing tells how far it got.
    Lost,
}

pub struct Command {
    reader: ChannelReadHalf,
    writer: ChannelWriteHalf<Msg>,
    pub heard: Heard,
}

/// What has arrived and has not been taken yet.
pub struct Heard {
    pub output: VecDeque<u8>,
    pub errors: VecDeque<u8>,
    pub ending: Ending,
    is_closed: bool,
}

impl Command {
    pub async fn start(channel: Channel<Msg>, line: String) -> Self {
        let is_closed = channel.exec(true, line).await.is_err();
        let (reader, writer) = channel.split();
        let heard = Heard { output: VecDeque::new(), errors: VecDeque::new(), ending: Ending::Lost, is_closed };
        Self { reader, writer, heard }
    }

    /// Takes in the next message. False once there are no more.
    pub async fn listen(&mut self) -> bool {
        if !self.heard.is_closed {
            self.heard.note(self.reader.wait().await);
        }
        !self.heard.is_closed
    }

    /// False if the program has ended.
    pub async fn send(&mut self, bytes: &[u8]) -> bool {
        let mut sending = std::pin::pin!(self.writer.data_bytes(bytes.to_vec()));
        // Listening goes on meanwhile, since a program that has ended never makes room for more.
        while !self.heard.is_closed {
            tokio::select! {
                sent = &mut sending => return sent.is_ok(),
                message = self.reader.wait() => self.heard.note(message),
            }
        }
        false
    }

    pub async fn end_input(&self) {
        // If the program has gone, listening tells how.
        self.writer.eof().await.ok();
    }

    /// The next byte of its output.
    pub async fn byte(&mut self) -> Option<u8> {
        while self.heard.output.is_empty() && self.listen().await {}
        self.heard.output.pop_front()
    }
}

impl Heard {
    fn note(&mut self, message: Option<ChannelMsg>) {
        match message {
            Some(ChannelMsg::Data { data }) => self.output.extend(&*data),
            Some(ChannelMsg::ExtendedData { data, .. }) => self.errors.extend(&*data),
            Some(ChannelMsg::ExitStatus { exit_status }) => self.ending = Ending::Status(exit_status),
            Some(ChannelMsg::ExitSignal { signal_name, .. }) => {
                self.ending = Ending::Signal(format!("{signal_name:?}"))
            }
            Some(ChannelMsg::Failure) => (self.ending, self.is_closed) = (Ending::Refused, true),
            Some(ChannelMsg::Close) | None => self.is_closed = true,
            Some(_) => {}
        }
    }
}

impl std::fmt::Display for Ending {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Status(status) => write!(f, "Process exited with status {status}"),
            Self::Signal(name) => write!(f, "Process was ended by the signal {name}"),
            Self::Refused => f.write_str("The server refused to run it"),
            Self::Lost => f.write_str("The connection was lost before it ended, without an exit status"),
        }
    }
}
