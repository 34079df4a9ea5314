# What env=<Gymnasium id> starts from, so that an id inherits nothing from another preset.
id: ???
