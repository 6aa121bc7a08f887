import { getSpeedMmPerUs } from '../data/acquisition.ts';
import { type DelayModel, filterTraces, WAVE_FORMS } from '../kernels/beamform/beamform.ts';
import { Beam, Column, Element, Wavefront } from '../kernels/shaders.generated.ts';
import { type Region, scratch } from '../runtime/buffers.ts';
import { ceilDiv, createArray } from '../util/math.ts';
import { createBeamTable, listColumnTransmits } from './beam-weights.ts';
import type { BoundChunk, Chunking } from './channel-buffer.ts';
import { designInputFilter } from './input-filter.ts';
import { computeBeamSpacing, computeColumn, type Scan } from './scan.ts';
import type { ImagingSettings } from './settings.ts';
import { WINDOWS } from './windows.ts';

/** A range of a scan's columns. */
export interface Tile {
  first: number;
  count: number;
}

/** Plans the filter that precedes the delay kernels, and the tables with which they read its result on `scan`. */
export function createDelayStage(chunking: Chunking, settings: ImagingSettings, scan: Scan) {
  const { buffers, acquisition, frames } = chunking;
  const { channels } = acquisition;
  const { tapsByBand, stride, mixingMHz, carrier } = designInputFilter(acquisition, settings);
  const rateMHz = acquisition.samplingMHz / stride;
  const samples = ceilDiv(acquisition.samples - 1, stride) + 1;
  const COMPLEX = settings.domain === 'iq';
  const filtered = scratch((COMPLEX ? 8 : 4) * chunking.transmits * channels * samples * frames);
  const tapRegions = tapsByBand.map((taps) => buffers.upload(taps));
  const describeFilter = (source: BoundChunk, band: number) =>
    filterTraces(
      {
        COMPLEX_SOURCE: acquisition.carrier !== undefined,
        INT16_SOURCE: source.format === 'int16',
        COMPLEX_RESULT: COMPLEX,
        STRIDE: stride,
      },
      {
        traces: source.transmits * channels,
        frames,
        leadSamples: source.leadSamples,
        sourceSamples: acquisition.samples,
        resultSamples: samples,
        mixingTurns: (mixingMHz / rateMHz) % 1,
      },
      { source: source.data, result: filtered, taps: tapRegions[band] as Region },
    );

  const { acquisition: refitted, beams } = settings.geometry;
  const { transmits } = refitted;
  const waves = transmits.map(({ wave }) => wave);
  const lines = settings.grid === 'lines' ? beams?.lines : undefined;
  const beamTable = beams && createBeamTable(refitted, beams);
  const wavefronts = transmits.map(({ wave, startUs, firstReceiver }) => ({
    ...wave,
    firstReceiver,
    form: WAVE_FORMS[wave.kind],
    start: startUs * rateMHz,
    spacing: lines || beamTable ? ([0, 0] as const) : computeBeamSpacing(waves, wave),
  }));
  const columns = createArray(scan.columns, (index) => {
    const { origin, direction } = computeColumn(scan, index);
    const step = [direction[0] * scan.step[1], direction[1] * scan.step[1]] as const;
    const summed = beamTable
      ? listColumnTransmits(refitted, beamTable, scan, index)
      : (lines?.[index] ?? [0, transmits.length - 1]);
    return {
      origin,
      step,
      firstTransmit: Math.min(...summed, transmits.length),
      endTransmit: Math.max(...summed, -1) + 1,
    };
  });
  const params = {
    ...WINDOWS[settings.window],
    rows: scan.rows,
    frames,
    channels,
    samples,
    samplesPerMm: rateMHz / getSpeedMmPerUs(settings),
    carrier: [carrier.frequencyMHz / rateMHz, carrier.startTurns % 1] as const,
    fNumber: settings.fNumber,
  };
  const sharedBuffers = {
    channelData: filtered,
    elements: buffers.uploadStructs(Element, acquisition.elements),
    ...(beamTable && { beams: buffers.uploadStructs(Beam, beamTable) }),
  };
  const wavesByWeights = new Map<readonly number[], Region>();
  const columnsByTile = new Map<Tile, Region>();
  const uploadWaves = (weights: readonly number[]) =>
    buffers.uploadStructs(
      Wavefront,
      wavefronts.map((wavefront, index) => ({ ...wavefront, weight: weights[index] as number })),
    );
  const sliceColumns = ({ first, count }: Tile) => columns.slice(first, first + count);

  return {
    /** Returns the dispatch that filters one chunk for one frequency band. */
    describeFilter,
    /** Returns the half-open range of the transmits that contribute to `tile`. */
    findTransmitRange: (tile: Tile) =>
      sliceColumns(tile).reduce(
        (range, { firstTransmit, endTransmit }) => ({
          first: Math.min(range.first, firstTransmit),
          end: Math.max(range.end, endTransmit),
        }),
        { first: transmits.length, end: 0 },
      ),
    /** Returns the arguments of a delay kernel. `chunk` holds the `TransmitChunk` that was filtered last. */
    createModel: (chunk: Region, transmitWeights: readonly number[], tile: Tile): DelayModel => ({
      options: { COMPLEX, CUBIC: settings.interpolation === 'cubic' },
      params: { ...params, columns: tile.count },
      buffers: {
        ...sharedBuffers,
        chunk,
        waves: wavesByWeights.getOrInsertComputed(transmitWeights, uploadWaves),
        columns: columnsByTile.getOrInsertComputed(tile, () => buffers.uploadStructs(Column, sliceColumns(tile))),
      },
    }),
  };
}
