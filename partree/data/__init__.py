"""From files, frames and the generator to one agreed schema and this rank's rows."""
