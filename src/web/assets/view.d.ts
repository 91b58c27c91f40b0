// As much of Preact as the dashboard uses.

export interface Drawn { readonly type: unknown }
export type Child = Drawn | string | number | boolean | null | undefined | Child[];

export interface Attributes {
  onClick?: (event: MouseEvent) => unknown;
  onSubmit?: (event: SubmitEvent) => unknown;
  onKeyDown?: (event: KeyboardEvent & { currentTarget: HTMLInputElement }) => unknown;
  onInput?: (event: { currentTarget: HTMLInputElement }) => unknown;
  onChange?: (event: { currentTarget: HTMLInputElement }) => unknown;
  onToggle?: (event: { currentTarget: HTMLDetailsElement }) => unknown;
  [name: string]: unknown;
}

export function h(tag: string, attributes: Attributes, ...children: Child[]): Drawn;
export function h<Props>(part: (props: Props) => Child, props: NoInfer<Props> & { key?: unknown }, ...children: Child[]): Drawn;
export function render(drawn: Child, into: Element): void;
export function useState<T>(first: T | (() => T)): [T, (next: T | ((old: T) => T)) => void];
export function useRef<T>(first: T): { current: T };
export function useEffect(effect: () => void | (() => void), inputs?: unknown[]): void;
export function useLayoutEffect(effect: () => void | (() => void), inputs?: unknown[]): void;
