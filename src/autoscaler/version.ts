/**
 * The ranges of autoscaler releases that a NodeGroupGetOptions request tells apart. Until the first
 * such request a caller counts as `1.35-1.36`, since that range gets every workaround.
 */
export type AutoscalerVersion = '<=1.34' | '1.35-1.36' | '>=1.37';
