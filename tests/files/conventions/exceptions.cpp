extern "C" void throw_it() { throw 1; }
