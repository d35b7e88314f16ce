// One function allocates 48 MiB while it is interpreted, and another 4,000 times 8 KiB, mostly once compiled.
const kept = [];

function makeLargeBuffer() {
  return Buffer.alloc(48 << 20, 1);
}

function makeSmallBuffer() {
  return new ArrayBuffer(8192);
}

kept.push(makeLargeBuffer());
for (let i = 0; i < 4000; i++) kept.push(makeSmallBuffer());
console.log(process.pid);
