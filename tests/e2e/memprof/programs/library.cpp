extern "C" char *in_library() { return new char[777]; }
