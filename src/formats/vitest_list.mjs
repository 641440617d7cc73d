// A Vitest reporter that prints the benchmarks' names, in the layout of `--outputJson`.

/** @typedef {{ name: string, tasks?: Task[], meta: { benchmark?: true }, result?: { benchmark?: object } }} Task */

/** @type {(suite: Task, fullName: string) => { fullName: string, tasks: Task[] }[]} */
function groups({ tasks = [] }, fullName) {
  const inner = tasks.flatMap((task) => (task.tasks ? groups(task, `${fullName} > ${task.name}`) : []));
  return [{ fullName, tasks: tasks.filter((task) => task.meta.benchmark) }, ...inner];
}

export default class {
  /** Up to version 3. @param {Task[]} files */
  onFinished(files) {
    const all = files.flatMap((file) => groups(file, file.name));
    // If any have run, the suite has a pattern of its own, which the list must respect.
    const hasRun = all.some(({ tasks }) => tasks.some((task) => task.result?.benchmark));
    const listed = all.map(({ fullName, tasks }) => ({
      fullName,
      benchmarks: tasks.filter((task) => !hasRun || task.result?.benchmark).map(({ name }) => ({ name })),
    }));
    if (!this.hasPrinted) console.log(JSON.stringify({ files: [{ groups: listed }] }));
    this.hasPrinted = true;
  }

  /** From version 3. @param {{ task: Task }[]} modules */
  onTestRunEnd(modules) {
    this.onFinished(modules.map((module) => module.task));
  }
}
