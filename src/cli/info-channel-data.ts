// `speckless info` for a file of channel data.
import { basename } from 'node:path';
import { describeView } from '../beamform/scan.ts';
import { resolveImaging } from '../beamform/settings.ts';
import { type Acquisition, computeAngle, measurePitch } from '../data/acquisition.ts';
import { describeFace } from '../data/probe-face.ts';
import { formatCount, getErrorMessage, runWithErrorContext } from '../data/schema.ts';
import type { Container } from '../formats/arrays.ts';
import { type ChannelFile, listRecordings, readRecording } from '../formats/channel/open.ts';
import type { AssumedValue } from '../formats/channel/recording.ts';
import type { CommonOptions } from './options.ts';
import { logWarning, printResult } from './output.ts';

const round = (value: number) => Number(value.toPrecision(4));

function summarizeWaves({ transmits }: Acquisition) {
  return [...Map.groupBy(transmits, ({ wave }) => wave.kind)].map(([kind, group]) => {
    const anglesDeg = group.map(({ wave }) => Math.round((1800 * computeAngle(wave.direction)) / Math.PI) / 10 + 0);
    return { kind, count: group.length, anglesDeg: [Math.min(...anglesDeg), Math.max(...anglesDeg)] };
  });
}

/** Returns the `--json` result for one recording. */
function summarizeRecording({ acquisition, frames, description, warnings }: Omit<ChannelFile, 'close'>) {
  const { elements, channels, samples, samplingMHz, centerMHz, soundSpeedMS, carrier } = acquisition;
  const { view, grid, fNumber, bandwidthPercent, geometry } = resolveImaging(acquisition);
  const { curvatureCentre, radiusMm } = describeFace(elements);
  return {
    ...description,
    probe: {
      kind: curvatureCentre ? 'convex' : geometry.isSector ? 'phased' : 'linear',
      elements: elements.length,
      pitchMm: measurePitch(elements),
      radiusMm: curvatureCentre && radiusMm,
    },
    transmits: acquisition.transmits.length,
    waves: summarizeWaves(geometry.acquisition),
    focalZonesMm: geometry.beams?.zones.map(({ rangeMm }) => rangeMm),
    ...{ frames, channels, samples, signal: carrier ? 'IQ' : 'RF', samplingMHz, centerMHz, soundSpeedMS },
    pulseRepetitionHz: acquisition.pulseRepetitionHz,
    frameRateHz: acquisition.frameRateHz,
    imaging: { view, grid, fNumber, bandwidthPercent },
    warnings,
  };
}

function formatRecording(summary: ReturnType<typeof summarizeRecording>): string[] {
  const { probe, imaging } = summary;
  const mark = (key: AssumedValue) =>
    summary.assumed.includes(key) ? ` (${key === 'centerMHz' ? 'estimated' : 'assumed'})` : '';
  const formatValue = (label: string, value: number | undefined, unit: string, key?: AssumedValue) =>
    value === undefined ? [] : [`${label} ${round(value)} ${unit}${key ? mark(key) : ''}`];
  const waves = summary.waves.map(
    ({ kind, count, anglesDeg: [from, to] }) =>
      `${count} ${kind}${kind === 'diverging' ? '' : from === to ? ` at ${from}°` : ` from ${from}° to ${to}°`}${mark('anglesDeg')}`,
  );
  const rows = {
    Probe: [
      probe.kind,
      formatCount(probe.elements, 'element'),
      formatValue('pitch', probe.pitchMm, 'mm', 'pitchMm'),
      formatValue('radius', probe.radiusMm, 'mm'),
    ],
    Transmits: [
      waves,
      summary.focalZonesMm ? `foci at ${summary.focalZonesMm.map(round).join(' and ')} mm` : [],
      formatValue('PRF', summary.pulseRepetitionHz, 'Hz'),
    ],
    Frames: [
      `${summary.frames} of ${summary.channels} channels x ${summary.samples} ${summary.signal} samples`,
      formatValue('rate', summary.frameRateHz, 'Hz'),
    ],
    Frequency: [
      formatValue('centre', summary.centerMHz, 'MHz', 'centerMHz'),
      formatValue('transmitted at', summary.transmitMHz, 'MHz'),
      formatValue('sampled at', summary.samplingMHz, 'MHz'),
    ],
    Medium: formatValue('sound speed', summary.soundSpeedMS, 'm/s', 'soundSpeedMS'),
    'Time zero': [`${summary.timeZero}${mark('timeZero')}`],
    Timing: [
      formatValue('first sample', summary.firstSampleUs, 'µs', 'firstSampleUs'),
      formatValue('time to peak', summary.peakDelayUs, 'µs', 'peakDelayUs'),
      formatValue('lens', summary.lensDelayUs, 'µs'),
    ],
    View: [
      describeView(imaging.view),
      `${imaging.view.width} x ${imaging.view.height} pixels of ${imaging.view.pixelMm} mm`,
      `summed on ${imaging.grid} at f/${imaging.fNumber}`,
    ],
  };
  return Object.entries(rows).map(([label, parts]) => `${`${label}:`.padEnd(11)}${parts.flat().join(', ')}`);
}

/** Prints every recording in `file`. Returns false, and prints nothing, if it holds no channel data. */
export function describeChannelData(file: string, container: Container, options: CommonOptions): boolean {
  const found = runWithErrorContext(file, () => listRecordings(container));
  if (!found) return false;
  const { format, entries } = found;
  const recordings = entries.map((entry) => {
    const summarize = () => summarizeRecording(readRecording(format, entry, {}, basename(file)));
    if (entries.length === 1) return runWithErrorContext(file, summarize);
    // One unsupported recording must not hide the others.
    try {
      return summarize();
    } catch (error) {
      return { recording: entry.name, error: getErrorMessage(error) };
    }
  });
  const lines = recordings.flatMap((summary, index) => [
    ...(entries.length > 1 ? ['', `--recording ${index}: ${summary.recording}`] : []),
    ...('error' in summary ? [`Error:     ${summary.error}`] : formatRecording(summary)),
  ]);
  for (const summary of recordings)
    for (const warning of 'error' in summary ? [] : summary.warnings) logWarning(file, warning);
  const title = `${file}: ${format} channel data${entries.length > 1 ? `, ${entries.length} recordings` : ''}`;
  printResult(options, { format, recordings }, [title, ...lines].join('\n'));
  return true;
}
