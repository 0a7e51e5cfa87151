/* LLVM's tools read arguments from the file that an argument @FILE names. Build systems use that
 * for command lines that are too long for the system. */
#pragma once

/* Replaces each such argument by the file's words. They are separated by white space; quotes and
 * backslashes protect it. The result lasts as long as the process. Exits if a file is unreadable.
 */
void expand_response_files(int *argc, char ***argv);
