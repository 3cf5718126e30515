// `/// <reference types="outspan/register" />` declares what `outspan node` adds.
import type { Languages } from './outspan';

declare global {
  var Polyglot: Languages;
}
