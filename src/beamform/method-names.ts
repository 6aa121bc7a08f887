/** The beamformers' titles, by the name that selects them. */
export const METHOD_TITLES = {
  das: 'delay-and-sum',
  dmas: 'filtered delay-multiply-and-sum',
  bdmas: 'baseband delay-multiply-and-sum',
  mv: 'minimum variance',
  gcf: 'generalised coherence factor',
  slsc: 'short-lag spatial coherence',
};

export type MethodName = keyof typeof METHOD_TITLES;

export const METHOD_NAMES = Object.keys(METHOD_TITLES) as MethodName[];
