//! ELF objects: writing them, relinking them and checking them.
