import java.io.BufferedReader;
import java.io.FileReader;
import java.util.Arrays;
import weka.classifiers.Classifier;
import weka.core.AdditionalMeasureProducer;
import weka.core.Instances;

/** Arguments: an ARFF file whose last two attributes are the class and the fold, a classifier, and its options. */
public class WekaFolds {
    public static void main(String[] args) throws Exception {
        Instances all = new Instances(new BufferedReader(new FileReader(args[0])));
        double[] folds = all.attributeToDoubleArray(all.numAttributes() - 1);
        all.deleteAttributeAt(all.numAttributes() - 1);
        all.setClassIndex(all.numAttributes() - 1);
        for (int fold = 0; fold <= Arrays.stream(folds).max().getAsDouble(); fold++) {
            Instances train = new Instances(all, 0);
            for (int row = 0; row < folds.length; row++) {
                if (folds[row] != fold) train.add(all.instance(row));
            }
            Classifier model = Classifier.forName(args[1], Arrays.copyOfRange(args, 2, args.length));
            long start = System.nanoTime();
            model.buildClassifier(train);
            System.out.print((System.nanoTime() - start) / 1e9 + " ");
            boolean sized = model instanceof AdditionalMeasureProducer;
            System.out.print(sized ? ((AdditionalMeasureProducer) model).getMeasure("measureNumRules") : 0);
            for (int row = 0; row < folds.length; row++) {
                if (folds[row] == fold) System.out.print(" " + model.distributionForInstance(all.instance(row))[1]);
            }
            System.out.println();
        }
    }
}
