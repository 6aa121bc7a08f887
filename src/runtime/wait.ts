export type Waiter = <Result>(pending: Promise<Result>) => Promise<Result>;

const waiters = new WeakMap<GPUDevice, Waiter>();

/** Sets how the host that created `device` waits for its promises, for example by polling. */
export function setWaiter(device: GPUDevice, waiter: Waiter): void {
  waiters.set(device, waiter);
}

const FIREFOX_POLL_INTERVAL_MS = 1;

/** Firefox completes GPU work on a 100 ms timer, and otherwise only at a submission (Mozilla bug 1870699). */
function submitUntilSettled<Result>(device: GPUDevice, pending: Promise<Result>): Promise<Result> {
  const timer = setInterval(() => device.queue.submit([]), FIREFOX_POLL_INTERVAL_MS);
  return pending.finally(() => clearInterval(timer));
}

export function waitForDevice<Result>(device: GPUDevice, pending: Promise<Result>): Promise<Result> {
  const waiter = waiters.get(device);
  if (waiter) return waiter(pending);
  return globalThis.navigator?.userAgent.includes('Firefox/') ? submitUntilSettled(device, pending) : pending;
}
