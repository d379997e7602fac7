//! Reading the images of a prompt. They go into the log, because the files may change.

use wharfd_protocol::tools::ReadFile;
use wharfd_protocol::{Code, Image, Result, WorkspacePath};

use crate::call::Call;
use crate::session::Session;

const MAX_IMAGES: usize = 8;

/// Each of `named` is a path in the workspace, or a `data:` URL.
pub(super) async fn read(call: &Call, session: &Session, named: Vec<String>) -> Result<Vec<Image>> {
    if named.len() > MAX_IMAGES {
        return Err(
            Code::InvalidArgument.because(format!("A prompt has at most {MAX_IMAGES} images."))
        );
    }
    let mut images = Vec::new();
    for (number, name) in (1..).zip(named) {
        let image = match Image::from_data_url(&name) {
            Some(image) => image.map_err(|why| format!("Image {number} {why}.")),
            None => {
                call.services.table.require::<ReadFile>(&call.principal)?;
                let read = ReadFile { path: WorkspacePath(name.clone()), ..ReadFile::default() };
                let file = call.operate(session, read).await?;
                let image = file.mime_type.zip(file.base64);
                let image = image.map(|(mime_type, base64)| Image { mime_type, base64 });
                image.ok_or_else(|| format!("{name} is not a PNG, JPEG, GIF or WebP image."))
            }
        };
        images.push(image.map_err(|why| Code::InvalidArgument.because(why))?);
    }
    Ok(images)
}
