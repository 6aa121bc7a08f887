import { InvalidArgumentError, Option } from 'commander';
import { METHOD_NAMES } from '../../beamform/method-names.ts';
import { WINDOW_NAMES } from '../../beamform/windows.ts';
import { CLASSICAL_NAMES } from '../../despeckle/methods.ts';
import {
  createChoiceOption,
  createExtensionParser,
  createForceOption,
  createNumberParser,
  defineCommand,
  parseNumberPair,
} from '../options.ts';
import { parseTransmitList } from './transmit-list.ts';

const METHOD_KEYS = ['method', 'coherenceFactor', 'angleGroups', 'frequencyBands'];

function parseBox(text: string): number[] {
  const parts = text.split(',');
  if (parts.length !== 4) throw new InvalidArgumentError('The value must be four numbers, such as -2,2,18,22.');
  return [parts.slice(0, 2), parts.slice(2)].flatMap((pair) => parseNumberPair(pair.join()));
}

export const beamformCommand = defineCommand(
  'beamform',
  'turn channel data into an image, or measure flow',
  'beamform scan.uff -o scan.png --x-mm=-12,12 --z-mm=10,35 --pixel-mm 0.1',
)
  .argument('<file>', 'USTB UFF, a Verasonics or MUST .mat, zea, PICMUS, CUBDL or pybf HDF5, or .npy with --setup')
  .requiredOption(
    '-o, --output <file>',
    'a B-mode .png, a .npy of complex IQ images, or a .html report that compares the methods',
    createExtensionParser('.png', '.npy', '.html'),
  )
  .option('--setup <name|file>', 'describes a .npy file')
  .option(
    '--frame <index>',
    'counting from 0 (default: the first for .png, all for .npy)',
    createNumberParser(0, 1e9, 'integer'),
  )
  .option('--recording <name|index>', 'which one, if the file holds several; "info" lists them')
  .option('--transmits <list>', 'indices from 0, such as 0,2,10-20 (default: all)', parseTransmitList)
  .option('--first-sample-us <time>', "from the file's time zero (default: the file's)", createNumberParser(-1e6, 1e6))
  .option('--center-mhz <frequency>', "to image at (default: the file's, or an estimate)", createNumberParser(0.1, 100))
  .option('--x-mm <from,to>', 'lateral extent, both ends included (default: what the probe sees)', parseNumberPair)
  .option('--z-mm <from,to>', 'depth extent, both ends included (default: what was recorded)', parseNumberPair)
  .option('--pixel-mm <size>', 'default: a third of a wavelength', createNumberParser(0.002, 10))
  .addOption(
    createChoiceOption('--grid <kind>', 'where to sum (default: lines for a focused scan to .png, else pixels)', [
      'lines',
      'pixels',
    ]),
  )
  .option('--f-number <f>', '0 uses every element (default: 1, or 0 for a phased array)', createNumberParser(0, 100))
  .addOption(createChoiceOption('--window <name>', 'receive apodisation (default: hamming)', WINDOW_NAMES))
  .addOption(createChoiceOption('--interpolation <kind>', 'between samples (default: linear)', ['linear', 'cubic']))
  .addOption(
    createChoiceOption('--domain <kind>', 'demodulate before or after summing (default: iq, before)', ['iq', 'rf']),
  )
  .option('--coherence-factor', 'weight each point by its coherence across channels')
  .option('--sound-speed-m-s <speed>', "default: the file's", createNumberParser(100, 10_000))
  .option(
    '--bandwidth-percent <width>',
    "of the demodulation filter (default: the file's, or 100)",
    createNumberParser(1, 200),
  )
  .option('--gain-db-per-cm <gain>', 'depth gain (default: 0)', createNumberParser(-30, 30))
  .option('--dynamic-range-db <range>', 'default: 60', createNumberParser(1, 200))
  .addOption(
    new Option('--delayed', 'write one frame of delayed data for each element, as .npy, without summing').conflicts([
      'method',
      'angleGroups',
      'frequencyBands',
    ]),
  )
  .addOption(createForceOption())
  .optionsGroup('Methods:')
  .addOption(createChoiceOption('--method <name>', 'the beamformer (default: das, delay-and-sum)', METHOD_NAMES))
  .option('--subarray-elements <count>', 'mv: the largest subarray (default: 32)', createNumberParser(1, 64, 'integer'))
  .option(
    '--diagonal-loading <fraction>',
    'mv: of the mean diagonal entry (default: 0.1)',
    createNumberParser(0.001, 1000),
  )
  .option(
    '--coherence-bins <count>',
    'gcf: coherent DFT bins on each side of 0 (default: 1)',
    createNumberParser(0, 16, 'integer'),
  )
  .option(
    '--lag-percent <lag>',
    'slsc: the largest lag, of the aperture (default: 20)',
    createNumberParser(1, 50, 'integer'),
  )
  .option(
    '--angle-groups <count>',
    'average the envelopes of groups of transmit angles',
    createNumberParser(1, 256, 'integer'),
  )
  .option('--frequency-bands <count>', 'average the envelopes of frequency bands', createNumberParser(1, 8, 'integer'))
  .optionsGroup('Doppler:')
  .addOption(
    createChoiceOption('--doppler [mode]', 'flow over the B-mode as .png, or m/s or dB as .npy', ['colour', 'power'])
      .preset('colour')
      .conflicts([...METHOD_KEYS, 'delayed', 'grid']),
  )
  .option(
    '--ensemble-frames <count>',
    'frames per estimate (default: all, up to 64)',
    createNumberParser(1, 1024, 'integer'),
  )
  .addOption(
    new Option('--prf-hz <rate>', "transmits per second (default: the file's)")
      .argParser(createNumberParser(1e-3, 1e6))
      .conflicts(['frameRateHz', 'transmits']),
  )
  .option('--frame-rate-hz <rate>', 'frames per second, instead of --prf-hz', createNumberParser(1e-3, 1e6))
  .addOption(createChoiceOption('--wall-filter <kind>', 'removes clutter (default: polynomial)', ['polynomial', 'svd']))
  .option('--clutter-rank <count>', 'components that it removes (default: 2)', createNumberParser(0, 64, 'integer'))
  .option('--averaging-mm <width>', 'of the spatial window (default: 3 wavelengths)', createNumberParser(0, 100))
  .option('--nominal-frequency', "derive velocity from the centre frequency, not the echo's mean frequency")
  .option(
    '--flow-range-db <range>',
    'hide flow that is this much below the strongest (default: 20)',
    createNumberParser(1, 200),
  )
  .addOption(
    createChoiceOption('--despeckle <method>', 'for the B-mode, and in a report (default: network)', [
      'network',
      ...CLASSICAL_NAMES,
      'none',
    ]),
  )
  .optionsGroup('Report (each region is left,right,top,bottom):')
  .option('--point-mm <region>', 'a point target, for widths (default: the brightest spot)', parseBox)
  .option('--target-mm <region>', 'a lesion, for contrast', parseBox)
  .option('--background-mm <region>', 'the speckle to compare it with', parseBox)
  // Imported lazily, so that other commands do not load the channel data readers.
  .action(async (file, options, command) => (await import('./action.ts')).runBeamform(file, options, command));
