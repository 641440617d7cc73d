//! The framing of the protocol: a byte for the kind, four for the length, then the payload.

use std::io;
use std::io::{Read, Write};

use serde::Serialize;
use serde::de::DeserializeOwned;
use tokio::io::{AsyncRead, AsyncReadExt};

pub const MAX_PAYLOAD: usize = 16 << 20;
/// The size that streams are cut into.
pub const CHUNK: usize = 64 << 10;
const HEADER: usize = 5;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// JSON.
    Message = 1,
    /// Part of a stream. An empty one ends the stream.
    Data = 2,
    Log = 3,
    Heartbeat = 4,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Frame {
    pub kind: Kind,
    pub payload: Vec<u8>,
}

impl Frame {
    pub fn new(kind: Kind, payload: impl Into<Vec<u8>>) -> Frame {
        let payload = payload.into();
        Frame { kind, payload }
    }

    pub fn message(value: &impl Serialize) -> io::Result<Frame> {
        Ok(Frame::new(Kind::Message, serde_json::to_vec(value)?))
    }

    pub fn parse<T: DeserializeOwned>(&self) -> io::Result<T> {
        Ok(serde_json::from_slice(&self.payload)?)
    }

    pub fn encode(&self) -> io::Result<Vec<u8>> {
        let length = checked(self.payload.len())? as u32;
        Ok([&[self.kind as u8][..], &length.to_be_bytes(), &self.payload].concat())
    }

    pub fn write(&self, to: &mut impl Write) -> io::Result<()> {
        to.write_all(&self.encode()?)
    }

    pub fn read(from: &mut impl Read) -> io::Result<Frame> {
        let mut header = [0; HEADER];
        from.read_exact(&mut header)?;
        let mut frame = Frame::announced(header)?;
        from.read_exact(&mut frame.payload)?;
        Ok(frame)
    }

    pub async fn read_async(from: &mut (impl AsyncRead + Unpin)) -> io::Result<Frame> {
        let mut header = [0; HEADER];
        from.read_exact(&mut header).await?;
        let mut frame = Frame::announced(header)?;
        from.read_exact(&mut frame.payload).await?;
        Ok(frame)
    }

    /// A frame with room for the payload that `header` announces.
    fn announced([kind, length @ ..]: [u8; HEADER]) -> io::Result<Frame> {
        let kind = [Kind::Message, Kind::Data, Kind::Log, Kind::Heartbeat]
            .into_iter()
            .find(|known| *known as u8 == kind)
            .ok_or_else(|| io::Error::other(format!("a frame of unknown kind {kind}")))?;
        let length = checked(u32::from_be_bytes(length) as usize)?;
        Ok(Frame::new(kind, vec![0; length]))
    }
}

fn checked(length: usize) -> io::Result<usize> {
    if length > MAX_PAYLOAD {
        let message = format!("a frame of {length} bytes, over the limit of {MAX_PAYLOAD}");
        return Err(io::Error::other(message));
    }
    Ok(length)
}

/// Sends all of `stream` as data frames, and the empty one that ends it.
pub fn send_stream(mut stream: impl Read, to: &mut impl Write) -> io::Result<()> {
    loop {
        let mut chunk = Vec::new();
        let length = (&mut stream).take(CHUNK as u64).read_to_end(&mut chunk)?;
        Frame::new(Kind::Data, chunk).write(to)?;
        if length == 0 {
            return Ok(());
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::agent::protocol::{AgentReply, AgentRequest};

    #[test]
    fn a_huge_length_is_refused_before_anything_is_allocated() {
        let error = Frame::read(&mut &[1, 0xff, 0xff, 0xff, 0xff][..]).unwrap_err();
        assert!(error.to_string().contains("over the limit"), "{error}");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_frame_arrives_whole_or_not_at_all(payload: Vec<u8>, cut: prop::sample::Index) {
            let frame = Frame::new(Kind::Data, payload);
            let bytes = frame.encode().unwrap();
            prop_assert_eq!(Frame::read(&mut &bytes[..]).unwrap(), frame);
            prop_assert!(Frame::read(&mut &bytes[..cut.index(bytes.len())]).is_err());
        }

        #[test]
        fn noise_is_never_taken_for_a_message(kind in 0u8..6, length in 0u32..40, rest: Vec<u8>) {
            let bytes = [&[kind][..], &length.to_be_bytes(), &rest].concat();
            if let Ok(frame) = Frame::read(&mut &bytes[..]) {
                prop_assert!(frame.parse::<AgentRequest>().is_err() && frame.parse::<AgentReply>().is_err());
            }
        }
    }
}
