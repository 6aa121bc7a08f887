// Feeds mutations of valid files to each parser, in a process with caps on time and memory.
// Usage: npm run test:fuzz -- [CASES_EACH] [PART_OF_A_NAME]
import { fork } from 'node:child_process';
import { createFuzzer, PARSERS } from '../support/parsers.js';

const LIMITS = { heapMib: 512, residentMib: 1024, caseSeconds: 10 };

async function runCases(name, first, end) {
  const runCase = await createFuzzer(name);
  for (let seed = first; seed < end; seed++) {
    await new Promise((sent) => process.send({ seed }, sent));
    const problem = await runCase(seed);
    if (problem) process.send({ problem });
    const peakMib = process.resourceUsage().maxRSS / 1024;
    if (peakMib > LIMITS.residentMib) return process.send({ problem: `took ${Math.round(peakMib)} MiB` });
  }
}

/** Resolves with the last seed that the child process started. */
function superviseChild(name, first, end, reportProblem) {
  const child = fork(process.argv[1], ['--child', name, first, end], {
    execArgv: [...process.execArgv, `--max-old-space-size=${LIMITS.heapMib}`],
    stdio: ['ignore', 'ignore', 'ignore', 'ipc'],
  });
  let [seed, timer] = [undefined, undefined];
  child.on('message', (message) => {
    if (message.problem) return reportProblem(seed, message.problem);
    seed = message.seed;
    clearTimeout(timer);
    timer = setTimeout(() => child.kill('SIGKILL'), 1000 * LIMITS.caseSeconds);
  });
  return new Promise((resolve) =>
    child.on('close', (code, signal) => {
      clearTimeout(timer);
      if (code !== 0) reportProblem(seed, signal === 'SIGKILL' ? 'hung' : `crashed (${signal ?? code})`);
      resolve(seed ?? end);
    }),
  );
}

const [first = '2000', part = '', ...range] = process.argv.slice(2);
if (first === '--child') {
  await runCases(part, ...range.map(Number));
  process.disconnect();
} else {
  const cases = Number(first);
  for (const name of Object.keys(PARSERS).filter((parserName) => parserName.includes(part))) {
    const problems = [];
    const reportProblem = (seed, problem) => problems.push(`  seed ${seed}: ${problem}`);
    for (let next = 0; next < cases;) next = 1 + (await superviseChild(name, next, cases, reportProblem));
    console.log([`${name}: ${cases} cases, ${problems.length} problems`, ...problems.slice(0, 8)].join('\n'));
    if (problems.length > 0) process.exitCode = 1;
  }
}
