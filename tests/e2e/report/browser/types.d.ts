// Only Debian's own build of Node.js brings Node's types, so its modules are left untyped here.
declare module 'assert';
declare module 'child_process';
declare module 'events';
declare module 'fs';
declare module 'path';
declare module 'ws';
declare const process: any;

type Checks = Record<string, (page: import('./driver.js').Browser) => Promise<void>>;
